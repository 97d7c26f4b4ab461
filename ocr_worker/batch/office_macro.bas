' Writes the file in OCR_OFFICE_FILE as a PDF beside it, with its tracked changes accepted and no cell cut off.
' Widths are in hundredths of a millimetre.
Const WIDEST_COLUMN = 9000

Sub Convert
    WritePdf(Environ("OCR_OFFICE_FILE"))
    StarDesktop.terminate()
End Sub

' An error that is not caught would wait for a click.
Sub WritePdf(path)
    On Error GoTo Failed
    ' The document's own macros never run, and its links are not followed.
    opening = Array(Setting("Hidden", True), Setting("MacroExecutionMode", 0), Setting("UpdateDocMode", 0))
    document = StarDesktop.loadComponentFromURL(ConvertToURL(path), "_blank", 0, opening)
    exporter = "draw_pdf_Export"
    If document.supportsService("com.sun.star.text.GenericTextDocument") Then
        exporter = "writer_pdf_Export"
        AcceptChanges(document, path)
    ElseIf document.supportsService("com.sun.star.sheet.SpreadsheetDocument") Then
        exporter = "calc_pdf_Export"
        For Each sheet In document.Sheets
            WidenColumns(document, sheet, path)
        Next
    ElseIf document.supportsService("com.sun.star.presentation.PresentationDocument") Then
        exporter = "impress_pdf_Export"
    End If
    document.storeToURL(ConvertToURL(path & ".pdf"), Array(Setting("FilterName", exporter)))
Failed:
    Discard(document)
End Sub

Sub Discard(document)
    On Error GoTo Gone
    document.setModified(False)
    document.close(True)
Gone:
End Sub

Sub AcceptChanges(document, path)
    If Not document.Redlines.hasElements() Then Exit Sub
    document.RedlineProtectionKey = Array()
    dispatcher = CreateUnoService("com.sun.star.frame.DispatchHelper")
    dispatcher.executeDispatch(document.CurrentController.Frame, ".uno:AcceptAllTrackedChanges", "", 0, Array())
    Warn(path, "changes_accepted")
End Sub

Sub WidenColumns(document, sheet, path)
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(False)
    lastRow = used.RangeAddress.EndRow
    before = 0
    after = 0
    For index = 0 To used.RangeAddress.EndColumn
        column = sheet.Columns.getByIndex(index)
        If column.IsVisible Then
            own = column.Width
            column.OptimalWidth = True
            If column.Width > WIDEST_COLUMN And column.Width > own Then
                column.Width = IIf(own > WIDEST_COLUMN, own, WIDEST_COLUMN)
                cells = sheet.getCellRangeByPosition(index, 0, index, lastRow)
                cells.IsTextWrapped = True
                For Each rows In cells.queryVisibleCells()
                    rows.Rows.OptimalHeight = True
                Next
                ' A protected sheet lets only its widths change.
                If Not cells.IsTextWrapped Then Warn(path, "cells_cut_off")
            ElseIf column.Width < own Then
                column.Width = own
            End If
            before = before + own
            after = after + column.Width
        End If
    Next
    ' Rows that fitted across a page stay whole, if the print need not shrink to less than half.
    page = document.StyleFamilies.getByName("PageStyles").getByName(sheet.PageStyle)
    room = page.Width - page.LeftMargin - page.RightMargin
    If before <= room And after > room And after < 2 * room And page.ScaleToPages = 0 And page.ScaleToPagesX = 0 Then
        page.ScaleToPagesX = 1
        page.ScaleToPagesY = 0
    End If
End Sub

' By leaving an empty file with that ending.
Sub Warn(path, code)
    Open path & "." & code For Output As #1
    Close #1
End Sub

Function Setting(name, value)
    Dim made As New com.sun.star.beans.PropertyValue
    made.Name = name
    made.Value = value
    Setting = made
End Function
